import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { INSTALL_ROOT } from '@ebbtide/local-stack';
import { run } from '@ebbtide/processes';
import { Rig } from '../control-plane/rig';
import { inTurns } from '../control-plane/turns';
import { compare, hardware, milliseconds, printLine } from '../figures';

const TURNS = { batches: 7, each: 5 };

/** How long `ebb` takes from its start to its end, beside an empty Node program that is started in the same way. */
export function cliCommands(signal: AbortSignal): Promise<boolean> {
  return Rig.with(signal, async (rig) => {
    await rig.create('listed', '1s');
    await rig.asleep('listed');
    const installed = await install(rig.stack.run('installed'), signal);
    const empty = rig.stack.run('empty.cjs');
    fs.writeFileSync(empty, '#!/usr/bin/env node\n', { mode: 0o755 });
    const { url, token, caFile } = rig.session;
    // No other variable: NODE_OPTIONS or NODE_EXTRA_CA_CERTS would slow both sides, and flatter the ratio.
    const env = [
      '-i',
      `PATH=${dirname(process.execPath)}:/usr/bin:/bin`,
      `EBB_URL=${url}`,
      `EBB_TOKEN=${token}`,
      `EBB_CA_FILE=${caFile}`,
    ];
    const measure = async (
      title: string,
      command: string[],
      prints: string,
      target?: number,
    ): Promise<boolean> => {
      const ours = async (): Promise<void> => {
        if (!(await run('env', [...env, ...command])).includes(prints))
          throw new Error(`${command.join(' ')} should print ${prints}.`);
      };
      const [measured, baseline] = await inTurns([ours, () => run('env', [...env, empty])], {
        ...TURNS,
        signal,
      });
      return compare(title, measured, baseline, target, milliseconds);
    };

    printLine(`The installed ebb, and bin/ebb in a checkout, beside an empty Node program, on ${hardware()}`);
    const met = [
      await measure('--help', [installed, '--help'], 'Examples:', 2),
      await measure('list', [installed, 'cluster', 'list'], 'listed', 3),
      await measure('bin/ebb -h', [join(INSTALL_ROOT, 'bin/ebb'), '--help'], 'Examples:'),
    ];
    return met.every(Boolean);
  });
}

async function install(prefix: string, signal: AbortSignal): Promise<string> {
  fs.mkdirSync(prefix);
  const tarball = await run('npm', ['pack', '--silent', '--pack-destination', prefix, INSTALL_ROOT], {
    signal,
  });
  await run('npm', ['install', '--global', '--prefix', prefix, join(prefix, tarball.trim())], { signal });
  return join(prefix, 'bin/ebb');
}
