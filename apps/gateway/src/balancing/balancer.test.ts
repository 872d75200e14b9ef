import { duplexPair, type Duplex } from 'node:stream';
import { expect, it } from '@jest/globals';
import { Balancer, MAX_CONNECTIONS } from './balancer';

function balancerOf(addresses: string[], more = {}) {
  const dialled: string[] = [];
  const spec: any = {
    ports: [{ port: 80, backends: addresses.map((address) => ({ address, port: 1 })) }],
    cluster: { id: 'id' },
    service: { namespace: 'default', name: 'web' },
    ...more,
  };
  const balancer = new Balancer(
    spec,
    async ({ address }): Promise<Duplex> => {
      dialled.push(address);
      if (address === 'dead') throw new Error('no tunnel');
      return duplexPair()[0];
    },
    { serve: async (_, attempt) => ((await attempt()) ? 'served' : 'no-backend') },
  );
  const serve = (remoteAddress = '192.0.2.1') =>
    balancer.serve(Object.assign(duplexPair()[0], { remoteAddress }) as any, () => true);
  return { dialled, serve, spec };
}

it('uses the backends in round robin, and skips one that has failed', async () => {
  const { dialled, serve } = balancerOf(['dead', 'a', 'b']);
  for (let count = 0; count < 6; count++) expect(await serve()).toBe(true);
  expect(dialled.filter((each) => each === 'dead')).toHaveLength(1);
  expect(new Set(dialled)).toEqual(new Set(['dead', 'a', 'b']));
  expect(await balancerOf(['dead']).serve()).toBe(false);
});

it('keeps a sticky client on its backend when another backend is removed', async () => {
  const { dialled, serve, spec } = balancerOf(['a', 'b', 'c', 'd'], { sticky: true });
  await serve();
  const { backends } = spec.ports[0];
  backends.splice(
    backends.findIndex(({ address }: any) => address !== dialled[0]),
    1,
  );
  for (let count = 0; count < 3; count++) await serve();
  expect(new Set(dialled).size).toBe(1);
});

it('accepts only clients in its source ranges, up to the connection limit', async () => {
  const { serve } = balancerOf(['a'], { sourceRanges: ['192.0.2.0/24'] });
  expect(await serve('198.51.100.1')).toBe(false);
  for (let count = 0; count < MAX_CONNECTIONS; count++) expect(await serve('::ffff:192.0.2.9')).toBe(true);
  expect(await serve()).toBe(false);
});
