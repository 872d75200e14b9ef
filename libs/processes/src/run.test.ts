import { describe, expect, it } from '@jest/globals';
import { run, runScript, shellQuote } from './run';

describe('shellQuote', () => {
  it.each(['', "it's", "''", 'a b\nc', '$HOME `echo x` $(echo y)', '\\"', '*', '; echo x', 'ü'])(
    'makes one word of %j',
    async (text) => {
      expect(await run('sh', ['-c', `set -- ${shellQuote(text)}; printf %s "$#:$1"`])).toBe(`1:${text}`);
    },
  );
});

describe('run', () => {
  it('fails with what the program said', async () => {
    await expect(run('sh', ['-c', 'cat >&2; exit 1'], { input: 'why\n' })).rejects.toThrow('sh failed: why');
  });
});

it('runs a script with a folder at the front of its PATH, and stops at the first failure', async () => {
  expect(await runScript("/it's here", 'echo "$PATH"')).toMatch(/^\/it's here:./);
  await expect(runScript('/bin', 'echo first >&2\nfalse\necho second >&2')).rejects.toThrow(/failed: first$/);
});
