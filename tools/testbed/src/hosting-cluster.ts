import type { Image } from '@ebbtide/images';

/** A cluster in which the chart can be installed. It has DNS, and volumes for claims that name no class. */
export interface HostingCluster {
  kind: 'given' | 'kind' | 'namespaces';
  kubeconfig: string;
  /** Where this machine and the pods reach a NodePort. */
  address: string;
  /** Under which its nodes find the images that it was made with. */
  registry: string;
  remove(): Promise<void>;
}

export type MakeCluster = (
  folder: string,
  images: Promise<Image[]>,
  signal: AbortSignal,
) => Promise<HostingCluster>;

/** For images that are loaded into nodes, and never pulled. */
export const LOCAL_REGISTRY = 'ebbtide.local';
