// usage: node lost_time.js RATE DEPTH
// Watches the clock for a second, under so many different functions, and prints the nanoseconds
// that a sample takes: the median of the RATE longest gaps.
const vm = require("vm");

const [rate, depth] = process.argv.slice(2).map(Number);

function watch() {
  const gaps = [];
  let last = process.hrtime.bigint();
  for (const end = last + 1000000000n; last < end;) {
    const now = process.hrtime.bigint();
    if (now - last > 2000n) gaps.push(Number(now - last));
    last = now;
  }
  return gaps.sort((left, right) => right - left)[rate >> 1];
}

let outermost = watch;
for (let level = 0; level < depth; level++) {
  const wrap = vm.runInThisContext(`(inner) => function level${level}() { return inner(); }`);
  outermost = wrap(outermost);
}
console.log(String(outermost()));
