import type { Command, EventSubject } from './subjects';

export const SERVICES = [
  'gateway',
  'control-plane',
  'scaler',
  'node-market',
  'cloud-controller',
  'secrets',
] as const;
export type ServiceName = (typeof SERVICES)[number];

/** The services that send each subject. The chart's NATS lets no other service do so. */
export const SENDERS: Record<Command | EventSubject, readonly ServiceName[]> = {
  'ebb.v1.node-market.provision': ['scaler'],
  'ebb.v1.node-market.release': ['scaler'],
  'ebb.v1.node-market.zones': ['scaler'],
  'ebb.v1.node-market.admit': ['gateway'],
  'ebb.v1.node-market.agent-log': ['gateway'],
  'ebb.v1.node-market.unsupported-architecture': ['gateway'],
  'ebb.v1.node-market.bidders': ['gateway'],
  'ebb.v1.node-market.vouch': ['gateway'],
  'ebb.v1.node-market.push': ['gateway', 'node-market'],
  'ebb.v1.scaler.explain': ['gateway'],
  'ebb.v1.scaler.load': ['gateway'],
  'ebb.v1.scaler.demand': ['gateway', 'control-plane'],
  'ebb.v1.scaler.hibernate': ['gateway'],
  'ebb.v1.gateway.user-data': ['node-market'],
  'ebb.v1.gateway.tunnel-listener': ['node-market'],
  'ebb.v1.gateway.drain-requests': ['control-plane', 'scaler'],
  'ebb.v1.gateway.network-rules': ['cloud-controller'],
  'ebb.v1.gateway.collect-logs': ['node-market'],
  'ebb.v1.cloud-controller.snapshot': [],
  'ebb.v1.cloud-controller.urls': ['gateway'],
  'ebb.v1.secrets.list': ['gateway', 'control-plane'],
  'ebb.v1.secrets.get': ['gateway', 'control-plane'],
  'ebb.v1.secrets.history': ['gateway'],
  'ebb.v1.secrets.set': ['gateway', 'control-plane'],
  'ebb.v1.secrets.delete': ['gateway'],
  'ebb.v1.secrets.rollback': ['gateway'],
  'ebb.v1.event.cluster': ['control-plane'],
  'ebb.v1.event.claim': ['node-market'],
};
