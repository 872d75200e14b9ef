import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from '@jest/globals';
import { build } from 'esbuild';

const PROGRAM = `import { truncateSync } from 'node:fs';
import { setImmediate as turn } from 'node:timers/promises';
import { Log } from './log';
void (async () => {
  const log = new Log('test', 'info');
  for (let line = 0; line < 100; line++, await turn()) log.info({ line }, 'There is no room for all of these');
  truncateSync(process.argv[2]);
  log.info({}, 'There is room again');
})();`;

it('outlives a log that has no room, and writes to it again once it has', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'ebbtide-log-'));
  const [program, file] = [join(folder, 'program.cjs'), join(folder, 'log')];
  try {
    const stdin = { contents: PROGRAM, resolveDir: fileURLToPath(new URL('.', import.meta.url)) };
    await build({ stdin, bundle: true, platform: 'node', outfile: program, logLevel: 'error' });
    const limited = ['-c', 'ulimit -f 1; exec "$0" "$1" "$2" >>"$2"', process.execPath, program, file];
    expect(spawnSync('sh', limited, { encoding: 'utf8', timeout: 20_000 })).toMatchObject({
      status: 0,
      stderr: '',
    });
    expect(JSON.parse(readFileSync(file, 'utf8'))).toMatchObject({ msg: 'There is room again' });
  } finally {
    rmSync(folder, { recursive: true });
  }
}, 60_000);
