import { createHash } from 'node:crypto';

function digest(text: string, length: number): string {
  return createHash('sha256').update(text).digest('hex').slice(0, length);
}

/** An account's namespace in the hosting cluster. */
export function homeNamespace(account: string): string {
  return `ebb-${digest(account, 32)}`;
}

/** A node's name is also a label value, so a long cluster name is truncated and given a hash to keep it unique. */
export function nodeName(cluster: string, number: number): string {
  const suffix = `-node${number}`;
  if (cluster.length + suffix.length <= 63) return cluster + suffix;
  return `${cluster.slice(0, 63 - suffix.length - 13)}-${digest(cluster, 12)}${suffix}`;
}

/** A bidder's guests fail together, so each bidder is a zone. */
export function zoneOf(bidder: string): string {
  return `bidder-${digest(bidder, 12)}`;
}

/** The name of a Service's LoadBalancer resource, and the first label of its host name. It is unique across clusters. */
export function loadBalancerName(clusterId: string, namespace: string, service: string): string {
  return `${service.slice(0, 40)}-${digest(`${clusterId}/${namespace}/${service}`, 20)}`;
}

/** The name of the Domain with which a cluster asks for a host. */
export function domainName(clusterId: string, host: string): string {
  return `${clusterId}-${digest(host, 32)}`;
}
