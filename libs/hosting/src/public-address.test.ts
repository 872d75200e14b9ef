import { expect, it } from '@jest/globals';
import { publicAddressOf } from './public-address';

const service = (type: string, ingress: object[], host?: string) => ({
  metadata: { name: 'stun', annotations: host ? { 'ebbtide.dev/public-host': host } : undefined },
  spec: { type, ports: [{ port: 3478, nodePort: 31000 }] },
  status: { loadBalancer: { ingress } },
});

it.each([
  [service('LoadBalancer', [{ ip: '192.0.2.1' }]), '192.0.2.1', 3478],
  [service('LoadBalancer', [{ hostname: 'lb.example' }]), 'lb.example', 3478],
  [service('LoadBalancer', [{ ip: '2001:db8::1' }, { ip: '192.0.2.1' }]), '192.0.2.1', 3478],
  [service('LoadBalancer', [{ ip: '10.0.0.1' }], 'nat.example'), 'nat.example', 3478],
  [service('NodePort', [], 'node.example'), 'node.example', 31000],
  [service('ClusterIP', [], 'proxy.example'), 'proxy.example', 3478],
])('finds the public address of Service %#', (given, host, port) => {
  expect(publicAddressOf(given)).toEqual({ host, port });
});

it('names a Service whose load balancer has no address', () => {
  expect(() => publicAddressOf(service('LoadBalancer', []))).toThrow('The Service stun has no public');
});
