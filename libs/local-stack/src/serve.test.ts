import { expect, it } from '@jest/globals';
import { publicSettings } from './serve';

it('needs only the public URL', () => {
  expect(publicSettings({ EBBTIDE_PUBLIC_URL: 'https://ebb.example.com:8443' })).toEqual({
    EBBTIDE_PUBLIC_URL: 'https://ebb.example.com:8443',
    EBBTIDE_LISTEN: '0.0.0.0:8443',
    EBBTIDE_TUNNEL_LISTEN: '0.0.0.0:8444',
    EBBTIDE_TUNNEL_ADDRESS: 'ebb.example.com:8444',
  });
});

it.each([
  [{}, 'EBBTIDE_PUBLIC_URL is required'],
  [{ EBBTIDE_PUBLIC_URL: 'http://ebb.example.com' }, 'must be a URL that starts with https://'],
  [
    { EBBTIDE_PUBLIC_URL: 'https://ebb.example.com', EBBTIDE_NATS_URL: 'nats://a:1' },
    'EBBTIDE_NATS_URL must be unset',
  ],
])('refuses %j', (env, message) => {
  expect(() => publicSettings(env)).toThrow(message);
});
