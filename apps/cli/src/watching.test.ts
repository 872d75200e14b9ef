import { afterEach, expect, it, jest } from '@jest/globals';
import { EbbtideError } from '@ebbtide/sdk';
import { listChanges, printChanges } from './watching';

afterEach(() => void jest.restoreAllMocks());

const change = (name: string, phase: string, account = 'me') => ({
  type: 'cluster',
  cluster: { metadata: { name, uid: name }, spec: { id: name, account }, status: { phase } },
});

it('prints each change of the list once, across a lost connection', async () => {
  let said = '';
  for (const stream of [process.stdout, process.stderr])
    jest.spyOn(stream, 'write').mockImplementation((text) => Boolean((said += text)));
  const synced = { type: 'synced' };
  const streams = [
    {
      code: 'unavailable',
      changes: [change('b', 'Ready'), change('a', 'Ready'), change('theirs', 'Ready', 'you'), synced],
    },
    {
      code: 'unauthorized',
      changes: [change('a', 'Ready'), synced, change('a', 'Draining'), { type: 'gone', id: 'a' }],
    },
  ];
  const gateway: any = {
    getAccount: async () => ({ account: 'me' }),
    async *watchAccount() {
      const { code, changes } = streams.shift()!;
      yield* changes;
      throw new EbbtideError(code as any, code);
    },
  };
  const watch = printChanges(
    listChanges(gateway, false),
    { output: 'table' },
    { NAME: ({ metadata }) => metadata.name, PHASE: ({ status }) => status.phase },
  );
  await expect(watch).rejects.toThrow('unauthorized');
  expect(said.split('\n').slice(1)).toEqual([
    'a      Ready',
    'b      Ready',
    'The connection is lost. Trying again.',
    'Cluster b is gone.',
    'Connected again.',
    'a      Draining',
    'Cluster a is gone.',
    '',
  ]);
});
