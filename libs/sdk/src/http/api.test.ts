import { expect, it } from '@jest/globals';
import { GatewayApi, type Exchange } from './api';

/** Answers every request with these lines, and then closes the response or fails. */
class ScriptedGateway extends GatewayApi {
  readonly sent: Exchange[] = [];

  constructor(
    private readonly lines: object[],
    private readonly failure?: Error,
  ) {
    super('https://gateway.test');
  }

  protected async send(exchange: Exchange) {
    this.sent.push(exchange);
    const { lines, failure } = this;
    async function* body() {
      for (const line of lines) yield Buffer.from(`${JSON.stringify(line)}\n`);
      if (failure) throw failure;
    }
    return { status: 200, body: body() };
  }
}

async function all<T>(stream: AsyncIterable<T>): Promise<T[]> {
  const items: T[] = [];
  for await (const item of stream) items.push(item);
  return items;
}

it("ends a cluster's watch when the cluster is deleted", async () => {
  const changes = [{ type: 'cluster' }, { type: 'deleted' }];
  expect(await all(new ScriptedGateway(changes).watchCluster('dev'))).toEqual(changes);
});

it('fails a watch that the gateway closes', async () => {
  const gateway = new ScriptedGateway([{ type: 'cluster' }]);
  for (const watch of [gateway.watchCluster('dev'), gateway.watchAccount()])
    await expect(all<unknown>(watch)).rejects.toThrow('it closed the event stream');
});

it('reports a response that breaks off as unavailable', async () => {
  const gateway = new ScriptedGateway([{}], new Error('reset'));
  const error = { code: 'unavailable', message: "Can't reach the gateway at https://gateway.test: reset." };
  await expect(gateway.auditLog('dev')).rejects.toMatchObject(error);
  await expect(all(gateway.backUp('dev', { recipient: 'age1' }))).rejects.toMatchObject(error);
  expect(gateway.sent.map(({ silenceLimitMs }) => silenceLimitMs)).toEqual([45_000, 600_000]);
});
