/** One node that a cluster holds, as its cloud provider describes it. */
export interface Instance {
  name: string;
  providerId: string;
  address: string;
  podCidr: string;
  labels: Record<string, string>;
}

/** Every node that a cluster holds. It is always whole, and a higher version replaces a lower one. */
export interface InstanceSnapshot {
  clusterId: string;
  version: number;
  instances: Instance[];
}
