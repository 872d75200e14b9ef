import { createServer, type AddressInfo } from 'node:net';
import { promisify } from 'node:util';
import { expect, it } from '@jest/globals';
import { listen } from '@ebbtide/sockets';
import { requirePublicPorts } from './public-ports';

it('names each setting whose port is in use, and no other', async () => {
  const servers = [createServer(), createServer(), createServer(), createServer()];
  for (const server of servers) await listen(server, { host: '127.0.0.1', port: 0 });
  const [api, tunnel, http, https] = servers.map(
    (server) => `127.0.0.1:${(server.address() as AddressInfo).port}`,
  );
  await promisify(servers[0]!.close.bind(servers[0]))();
  const checked = requirePublicPorts({
    EBBTIDE_LISTEN: api!,
    EBBTIDE_TUNNEL_LISTEN: tunnel!,
    EBBTIDE_INGRESS_DOMAIN: 'example.net',
    EBBTIDE_INGRESS_LISTEN: http!,
    EBBTIDE_INGRESS_TLS_LISTEN: https!,
  }).finally(() => servers.forEach((server) => server.close()));
  await expect(checked).rejects.toThrow(
    [
      'Bad settings:',
      `EBBTIDE_TUNNEL_LISTEN: Can't listen on ${tunnel}: another program uses it.`,
      `EBBTIDE_INGRESS_LISTEN: Can't listen on ${http}: another program uses it.`,
      `EBBTIDE_INGRESS_TLS_LISTEN: Can't listen on ${https}: another program uses it.`,
    ].join('\n  '),
  );
});
