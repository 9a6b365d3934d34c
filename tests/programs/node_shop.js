// usage: node node_shop.js SECONDS SCENE..
// JavaScript with known call chains. The tests find lines by the words in their comments.
const { Worker, isMainThread, workerData } = require("worker_threads");
const fs = require("fs");
const vm = require("vm");
const zlib = require("zlib");

const [seconds, ...chosen] = isMainThread ? process.argv.slice(2) : workerData;
const kept = [];

function spent() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function repeat(work) {
  for (let round = 0, end = spent() + Number(seconds); spent() < end; round++) work(round);
}

function spin(turns) {
  let sum = 0;
  for (let turn = 0; turn < turns; turn++) sum = (sum * 31 + turn) & 0xffffff; // spins
  return sum;
}

class Cart {
  heavy(turns) {
    return spin(3 * turns); // heavy
  }

  light(turns) {
    return spin(turns); // light
  }
}

function checkout(cart, turns) {
  for (let item = 0; item < 20; item++) {
    kept[0] = cart.heavy(turns); // calls heavy
    kept[1] = cart.light(turns); // calls light
  }
}

function größe𠮷() {
  return spin(300000);
}

function search(text) {
  return /(a|b)+c/.test(text);
}

function order(numbers) {
  return numbers.slice().sort((left, right) => { // compares
    kept[0] = spin(2000);
    return left - right;
  });
}

function revive(key, value) {
  kept[0] = spin(3000);
  return value;
}

function parse(text) {
  return JSON.parse(text, revive);
}

function descend(depth) {
  return depth ? descend(depth - 1) + 1 : spin(1000000);
}

// With --allow-natives-syntax: `host`, which has `guest` inlined, is given up during a call.
function makeHost() {
  return vm.runInThisContext(`(spin) => {
    let turns = 0;
    function retire() { if (turns) %DeoptimizeFunction(host); return spin(turns); }
    function guest() { return retire() + 1; }
    function host() { return guest() + 1; }
    %NeverOptimizeFunction(retire);
    %PrepareFunctionForOptimization(guest);
    %PrepareFunctionForOptimization(host);
    host();
    host();
    %OptimizeFunctionOnNextCall(host);
    host();
    turns = 2e7;
    return host;
  } // ${Math.random()}`)(spin);
}

// Each script has its own names and lines, and is garbage as soon as it has run.
function generate(number) {
  const source = "\n".repeat(number % 50) + `(function outer_${number}(turns) {
    function inner_${number}(turn) { return [turn, { turn }, "x" + turn]; }
    function middle_${number}(turn) { const made = () => inner_${number}(turn); return made(); }
    let last;
    for (let turn = 0; turn < turns; turn++) last = middle_${number}(turn);
    return last;
  })`;
  return vm.runInThisContext(source, { filename: `/made/${number}.js` });
}

function churn(round) {
  const outer = generate(2 * round + Number(isMainThread));
  for (let call = 0; call < 10; call++) kept[round % 8] = outer(round % 16 === 15 ? 30000 : 300);
  if (round % 40 === 39) global.gc?.();
}

function nap(time = 50) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, time);
}

async function later() {
  await null;
  kept[0] = spin(1000000);
}

const scenes = {
  // Turns of one length could keep step with the timer.
  split: () => repeat(() => checkout(new Cart(), (3000 + Math.random() * 6000) | 0)),
  deep: () => repeat(() => descend(200)),
  zips: () => repeat(() => zlib.deflateSync(fs.readFileSync(module.filename))),
  retired: () => repeat(() => makeHost()()),
  churn: () => repeat(churn),
  kinds() {
    const numbers = Array.from({ length: 40 }, (_, index) => (index * 17) % 40);
    repeat(() => {
      größe𠮷();
      search("ab".repeat(600));
      order(numbers);
      parse(JSON.stringify([numbers, numbers, numbers]));
    });
  },
  async promises() {
    for (const end = spent() + Number(seconds); spent() < end;) await later();
  },
  naps() {
    fs.writeFileSync("napping", "");
    for (let count = 0; count < seconds * 20; count++) nap();
  },
  stuck() {
    fs.writeFileSync("napping", "");
    nap(Infinity);
  },
  workers() {
    new Worker(module.filename, { workerData: [seconds, "churn"] });
    repeat(churn);
  },
};

for (const scene of chosen) scenes[scene]();
