// Spend SECONDS in compiled JavaScript, V8's builtins, its collector and zlib: orders.js SECONDS
"use strict";
const zlib = require("zlib");

const orders = Array.from({ length: 300 }, (_, n) => ({ order: n, note: "n".repeat(n) }));
const deadline = Date.now() + 1000 * Number(process.argv[2]);

function serveOneRequest() {
  const body = JSON.stringify(orders);
  const words = body.split(/[^0-9a-z]+/).sort((a, b) => a.length - b.length);
  words.reduce((seen, word) => seen.set(word, (seen.get(word) ?? 0) + 1), new Map());
  zlib.deflateSync(body);
  JSON.parse(body);
  if (Date.now() < deadline) setImmediate(serveOneRequest);
}

serveOneRequest();
