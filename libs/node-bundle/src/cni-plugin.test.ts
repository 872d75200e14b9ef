import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { run } from '@ebbtide/processes';
import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { CNI_PLUGIN } from './cni-plugin';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-cni-'));
const agent = createServer(async (request, response) => {
  const body = await text(request);
  response.writeHead(body === 'refuse' ? 503 : 200).end(`${request.headers['cni-args']} ${body} 200`);
});
beforeAll(() => new Promise<void>((resolve) => agent.listen(join(folder, 'up'), resolve)));
afterAll(() => (agent.close(), rmSync(folder, { recursive: true })));

function call(command: string, input: string, socket = 'up') {
  const script = CNI_PLUGIN.script.replace(CNI_PLUGIN.socket, join(folder, socket));
  const env = `CNI_COMMAND=${command} CNI_ARGS='K8S_POD_UID=u'`;
  return run('/bin/sh', ['-c', `${env} sh -c "$0"; echo " ended $?"`, script], { input });
}

it("prints the agent's answer to ADD, and fails if that is a refusal", async () => {
  expect(await call('ADD', 'config')).toBe('K8S_POD_UID=u config 200 ended 0\n');
  expect(await call('ADD', 'refuse')).toBe('K8S_POD_UID=u refuse 200 ended 1\n');
});

it('fails ADD while the agent is away, and lets DEL succeed', async () => {
  expect(await call('ADD', 'config', 'down')).toBe(
    '{"code":11,"msg":"The node agent does not answer."} ended 1\n',
  );
  expect(await call('DEL', 'config', 'down')).toBe(' ended 0\n');
});
