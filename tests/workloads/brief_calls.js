// Calls a function so brief that much of its time is spent without a frame. Run it with --no-turbo-inlining.
function brief(x) {
  return (x + 1) | 0;
}

function caller(x) {
  for (let i = 0; i < 100000; i++) x = brief(x);
  return x;
}

function outer() {
  while (process.cpuUsage().user < 1e6 * Number(process.argv[2])) caller(0);
}

outer();
