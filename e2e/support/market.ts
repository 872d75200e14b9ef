import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { Clock } from '@ebbtide/clock';
import { GuardedHttp } from '@ebbtide/guarded-http';
import * as market from '@ebbtide/market';
import { listen } from '@ebbtide/sockets';
import type { Stack } from './stack';

export function readerOf(stack: Stack) {
  return new market.MarketReader(
    new GuardedHttp(['127.0.0.0/8']),
    `http://${stack.network.address('plc')}`,
    new Clock(),
  );
}

/** One of the stack's accounts, with a signing key of its own. */
export async function participant(stack: Stack, account: string) {
  const credentials = {
    ...stack.record.accounts[account]!,
    attestationKey: await market.generateAttestationKey(),
  };
  return new market.Participant(
    readerOf(stack),
    credentials,
    account === 'local' ? 'market_requester' : 'bidder_attestation',
  );
}

export type Answer = { status: number; body: unknown };
export type Intercept = (call: {
  procedure: string;
  body: any;
  forward: () => Promise<Answer>;
}) => Promise<Answer>;

/**
 * Makes a real bidder misbehave: its offering is pointed at a listener of the test's, which sees each call
 * first. Resolves to the way to put it back.
 */
export async function interceptBidder(stack: Stack, number: number, intercept: Intercept) {
  const self = await participant(stack, `bidder-${number}`);
  const { value: offering } = (await readerOf(stack).find(self.did, market.Offerings, 'self'))!;
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const forward = async () => {
      const headers = { authorization: request.headers.authorization!, 'content-type': 'application/json' };
      const answer = await fetch(offering.endpointUrl! + request.url, {
        method: 'POST',
        headers,
        body: JSON.stringify(body),
      });
      return { status: answer.status, body: await answer.json() };
    };
    const answer = await intercept({ procedure: request.url!.split('.').at(-1)!, body, forward });
    response
      .writeHead(answer.status, { 'content-type': 'application/json' })
      .end(JSON.stringify(answer.body));
  });
  await listen(server, { host: '127.0.0.1', port: 0 });
  const address = `http://127.0.0.1:${(server.address() as any).port}`;
  await self.overwrite(market.Offerings, 'self', { ...offering, endpoints: [{ kind: 'https', address }] });
  return async () => {
    await self.overwrite(market.Offerings, 'self', offering);
    server.close().closeAllConnections();
  };
}
