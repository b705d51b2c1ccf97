// orders.js SECONDS: a little of what a server does, through V8's interpreter, compilers, builtins and runtime.
function checksum(rounds) {
  let sum = 1;
  for (let i = 0; i < rounds; i++) sum = (sum * 31 + i) % 1000003;
  return sum;
}

function makeOrders(count) {
  return Array.from({ length: count }, (_, id) => ({ id, item: `item-${(id * 7919) % 1000}`, ["k" + (id % 9)]: id }));
}

function report(orders) {
  const totals = new Map();
  for (const order of JSON.parse(JSON.stringify(orders)).sort((a, b) => a.item.localeCompare(b.item)))
    totals.set(order.item.replace(/(\w+)-(\d+)/, "$2 $1"), Object.keys(order).length + order.id);
  return [...totals].map(([item, total]) => item.toUpperCase() + total).join();
}

async function serve(seconds) {
  while (process.cpuUsage().user < seconds * 1e6) {
    checksum(300000);
    report(makeOrders(500));
    await new Promise(setImmediate);
  }
}

serve(Number(process.argv[2]));
