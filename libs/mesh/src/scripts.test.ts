import { expect, it } from '@jest/globals';
import { directScript, firewallScript, pathScript, relayedScript } from './scripts';

it('names no address of the default ranges in a cluster that has its own', () => {
  const network = { pods: '100.80.0.0/12', services: '172.20.8.0/22', nodes: '192.168.0.0/16' };
  const [direct, path] = [directScript(1, network), pathScript(1, 2, true, network)];
  const all = [direct, path, relayedScript(1, network), firewallScript(1, '198.18.0.1', network)];
  expect(all.join('\n')).not.toMatch(/(?<![\d.])10\.\d+\.\d+\.\d+/);
  expect(direct).toContain('route replace 192.168.128.0/20 dev ebb-direct src 192.168.128.1');
  expect(path).toContain('route replace 100.80.2.0/24 dev ebb-direct src 192.168.0.1');
});
