// Prints a pprof or OTLP file as JSON, as the npm package pprof-format decodes it.
//
//     node decode_profile.js pprof|otlp < FILE

const { readFileSync } = require("node:fs");
const { gunzipSync } = require("node:zlib");

const bytes = readFileSync(0);
const message =
  process.argv[2] === "pprof"
    ? require("pprof-format").Profile.decode(gunzipSync(bytes))
    : require("pprof-format/otel").ExportProfilesServiceRequest.decode(bytes);

const plain = (key, value) => {
  if (typeof value === "bigint") return `bigint:${value}`;
  return key === "stringTable" ? value.strings : value;
};
console.log(JSON.stringify(message, plain));
