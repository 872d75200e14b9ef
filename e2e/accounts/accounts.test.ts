import { createServer } from 'node:net';
import { COMMANDS, EVENTS, SENDERS } from '@ebbtide/sdk';
import { listen } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { connect } from 'nats';
import { oauthScenarios } from './oauth';
import { sharingScenarios } from './sharing';
import { wallScenarios } from './walls';
import { registerDid, takeVouchesBack, vouchFor } from '../support/people';
import { Stack } from '../support/stack';

const stack = await Stack.open();

afterAll(() => takeVouchesBack(stack));

oauthScenarios(stack);
sharingScenarios(stack);
wallScenarios(stack);

it.concurrent("NATS takes no account's credential for any subject", async () => {
  const [expired, revoked] = await Promise.all(
    ['expired', 'revoked'].map((name) => stack.api.createToken({ name, ttl: '1s' })),
  );
  await stack.api.revokeToken(revoked!.id).catch(() => undefined);
  // A subject with no entry has no sender under the chart, whose test checks each service against this table.
  expect(Object.keys(SENDERS).sort()).toEqual([...Object.keys(COMMANDS), ...Object.keys(EVENTS)].sort());
  for (const token of [undefined, stack.env['EBB_TOKEN'], expired!.token, revoked!.token])
    await expect(connect({ servers: stack.network.address('nats'), token })).rejects.toThrow(
      /authorization/i,
    );
});

it.concurrent('a DID document leads no call into the hosting network', async () => {
  let connections = 0;
  const listener = createServer((socket) => void (connections++, socket.destroy()));
  const host = await stack.addressInHostingNetwork();
  await listen(listener, { host, port: 0 });
  try {
    const did = await registerDid(stack, `http://${host}:${(listener.address() as any).port}`);
    await vouchFor(stack, did);
    for (const attempt of [
      () => stack.api.signIn({ account: did, appPassword: 'x' }),
      () => stack.api.beginLogin({ account: did }),
    ])
      await expect(attempt()).rejects.toThrow('is not a public address');
    expect(connections).toBe(0);
  } finally {
    listener.close();
  }
});
