// Runs each time the vault starts, and unseals it. During the stack's own start, `up` unseals it instead.
import { readSession } from '../credentials';
import { StackFolder } from '../folder';
import { StackVault } from '../vault';

const folder = new StackFolder(process.argv[2]);
const vault = new StackVault(folder);
const down = new AbortController();
setInterval(() => readSession(folder) ?? down.abort(), 100).unref();
if (readSession(folder) && vault.keys) {
  await vault
    .unseal(vault.keys, down.signal)
    .catch((error: Error) => process.stderr.write(`${error.message}\n`));
}
