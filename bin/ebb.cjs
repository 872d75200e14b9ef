#!/usr/bin/env node
// Starts the built CLI. It is the `ebb` that npm installs, and runs on Node 20.
const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);

if (major > 24 || (major === 24 && minor >= 9)) {
  process.getBuiltinModule('node:module').enableCompileCache();
  require('../dist/cli/main.cjs');
} else {
  underNewerNode().catch((error) => {
    process.stderr.write(
      `error: ebb needs Node 24.9 or later, and this is ${process.version}. ${error.message}\n`,
    );
    process.exitCode = 1;
  });
}

async function underNewerNode() {
  const node = await (await import('../libs/toolchain/src/index.js')).ensureNode();
  const child = require('node:child_process').spawn(node, process.argv.slice(1), { stdio: 'inherit' });
  // It must get to stop what it started, so we outwait it.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => child.kill(signal));
  const [code, signal] = await require('node:events').once(child, 'exit');
  process.exitCode = code ?? 128 + require('node:os').constants.signals[signal];
}
