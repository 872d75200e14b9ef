import { expect, it } from '@jest/globals';
import { checkSettings } from './read';

const check = (given: Record<string, string>) => () =>
  checkSettings(Object.fromEntries(Object.entries(given).map(([name, value]) => [`EBBTIDE_${name}`, value])));

it.each<Record<string, string>>([
  { POD_RANGE: '10.80.0.0/12' },
  { POD_RANGE: '100.64.0.0/12', SERVICE_RANGE: '172.20.4.0/24', NODE_RANGE: '192.168.0.0/16' },
  { POD_RANGE: '10.96.0.0/12', SERVICE_RANGE: '10.128.0.0/12' },
])('accepts %j', (given) => expect(check(given)).not.toThrow());

it.each<[Record<string, string>, string]>([
  [{ POD_RANGE: '10.80.0.0/16' }, 'EBBTIDE_POD_RANGE="10.80.0.0/16" must be an IPv4 range of size /12,'],
  [{ SERVICE_RANGE: '10.96.0.0/25' }, 'of size /12 to /24,'],
  [{ NODE_RANGE: 'fd00::/16' }, 'must be an IPv4 range'],
  [{ NODE_RANGE: '10.020.0.0/16' }, 'must be an IPv4 range'],
  [{ POD_RANGE: '10.81.0.0/12' }, 'must be written with the first address of the /12'],
  [{ NODE_RANGE: '8.8.0.0/16' }, 'must lie within one of'],
  [{ SERVICE_RANGE: '192.168.0.0/15' }, 'must lie within one of'],
  [
    { POD_RANGE: '10.96.0.0/12' },
    'EBBTIDE_POD_RANGE (10.96.0.0/12) must not overlap EBBTIDE_SERVICE_RANGE (10.96.0.0/16).',
  ],
  [{ SERVICE_RANGE: '10.127.3.0/24' }, 'must not overlap EBBTIDE_NODE_RANGE (10.127.0.0/16).'],
  [{ NODE_RANGE: '10.126.0.0/16' }, 'must not contain 10.126.0.1, the address of the API server'],
  [{ POD_RANGE: '172.16.0.0/12', MARKET_ADVERTISE_ADDRESS: '172.20.0.1' }, 'must not contain 172.20.0.1'],
  [{ SERVICE_RANGE: '10.127.0.0/16', NODE_RANGE: '10.1.0.0/16' }, 'the address of the metrics API'],
])('refuses %j', (given, fault) => expect(check(given)).toThrow(fault));
