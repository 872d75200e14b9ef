// Runs as root in mount and network namespaces of its own. It boots a guest, which only looks at what it could change.
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { Cgroup, run } from '@ebbtide/processes';
import { createBridge, Sandbox, SYSTEM_PATH } from '@ebbtide/sandbox';

process.env['PATH'] = SYSTEM_PATH;
const work = process.argv[2]!;

const QUESTIONS = {
  writableSysctls: `find /proc/sys -path /proc/sys/net -prune -o -type f -writable -exec stat -f -c '%n %T' {} +`,
  writableInSys: 'find /sys /proc/sysrq-trigger -xdev -type f -writable 2>/dev/null || true',
  devices: 'find /dev -type b -o -type c',
  capabilities: `setpriv --dump | sed -n 's/^Capability bounding set: //p' | tr , '\\n'`,
};

async function askGuest() {
  const sandbox = new Sandbox(work, randomBytes(6).toString('hex'));
  const asking = Object.entries(QUESTIONS).map(([name, script]) => `(${script}) >/tmp/${name}`);
  try {
    await sandbox.boot({
      ...{ cpus: 1, memoryMiB: 256, diskMiB: 64 },
      cloudConfig: { bootcmd: [], write_files: [], runcmd: [...asking, 'touch /tmp/answered'] },
      network: { bridge: 'guests', address: '10.213.0.2', egress: false },
    });
    const { pid } = sandbox.running()!;
    const answers = `/proc/${fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim()}/root/tmp`;
    if (!(await pollUntil(() => fs.existsSync(`${answers}/answered`), { timeoutMs: 120_000 })))
      throw new Error(`The guest did not answer: ${sandbox.console()}`);
    const linesOf = (name: string) => fs.readFileSync(join(answers, name), 'utf8').match(/.+/g) ?? [];
    return Object.fromEntries(Object.keys(QUESTIONS).map((name) => [name, linesOf(name).sort()]));
  } finally {
    await sandbox.end();
  }
}

/** An empty file system stands in for a hierarchy, so that nothing is killed if the refusal fails. */
async function removeHierarchy() {
  const root = join(work, 'hierarchy');
  fs.mkdirSync(root);
  await run('mount', ['-t', 'tmpfs', 'tmpfs', root]);
  return new Cgroup([root]).remove().catch(String);
}

await createBridge('guests', '10.213.0.1');
console.log(JSON.stringify({ ...(await askGuest()), removal: await removeHierarchy() }));
process.exit(0);
