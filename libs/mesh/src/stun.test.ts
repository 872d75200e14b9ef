import { once } from 'node:events';
import { expect, it } from '@jest/globals';
import { bindingRequest, bindingResponse, bindUdp, mappedAddress, serveStun } from './stun';

it('reads the sample IPv4 response of RFC 5769', () => {
  const response = Buffer.from(
    '0101003c2112a442b7e7a701bc34d686fa87dfae8022000b7465737420766563746f7220002000080001a147e112a643' +
      '000800142b91f599fd9e90c38c7489f92af9ba53f06be7d780280004c07d4c96',
    'hex',
  );
  expect(mappedAddress(response, response)).toEqual({ host: '192.0.2.1', port: 32_853 });
  expect(mappedAddress(response, bindingRequest())).toBeUndefined();
});

it('tells a client its address', async () => {
  const [server, client] = [
    await serveStun({ host: '127.0.0.1', port: 0 }),
    await bindUdp({ host: '127.0.0.1', port: 0 }),
  ];
  const request = bindingRequest();
  client.send('not stun', server.address().port, '127.0.0.1');
  client.send(request, server.address().port, '127.0.0.1');
  const [response] = await once(client, 'message');
  expect(mappedAddress(response, request)).toEqual({ host: '127.0.0.1', port: client.address().port });
  for (const socket of [server, client]) socket.close();
});

it('does not answer a response, so that two servers never talk to each other', () => {
  const request = bindingRequest();
  const response = bindingResponse(request, { host: '203.0.113.250', port: 65_535 })!;
  expect(mappedAddress(response, request)).toEqual({ host: '203.0.113.250', port: 65_535 });
  expect(bindingResponse(response, { host: '203.0.113.1', port: 1 })).toBeUndefined();
});

it('takes no address from an attribute of another length', () => {
  const request = bindingRequest();
  const response = bindingResponse(request, { host: '203.0.113.250', port: 1 })!;
  response.writeUInt16BE(0x6308, 22);
  expect(mappedAddress(response, request)).toBeUndefined();
});
