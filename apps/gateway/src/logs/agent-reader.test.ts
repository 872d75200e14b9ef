import { Duplex } from 'node:stream';
import { expect, it } from '@jest/globals';
import { AgentReader } from './agent-reader';

const output = { key: 'a', cursor: '1', base64: btoa('hello'), skipped: false };

function read(answer: unknown) {
  const stream = new Duplex({ read() {}, write: (_, __, done) => done() });
  stream.push(`${JSON.stringify(answer)}\n`);
  const request: any = { maxBytes: 2 ** 20, maxBytesEach: 2 ** 20, containers: [{}, {}] };
  return new AgentReader(
    async () => stream,
    () => undefined,
  ).read(request);
}

it('takes one output for each container that it asked for', async () => {
  expect(await read([output, output])).toEqual([output, output]);
});

it.each([
  ['very many outputs', Array(2_000).fill(output)],
  ['very many nested values', [{ ...output, more: Array(2_000).fill([]) }]],
  ['a wrong element', [0]],
  ['no list', {}],
])('refuses an answer with %s', async (_, answer) => {
  await expect(read(answer)).rejects.toThrow("the node's answer is malformed");
});
