import type { ClusterNetwork } from '../network';
import type { Cluster, Grant } from '../resources/cluster';
import type { NodeClaim } from '../resources/node-claim';
import type { Shape } from '../resources/shape';

export interface KubeconfigReply {
  /** As YAML. */
  kubeconfig: string;
}

export interface GrantReport extends Omit<Grant, 'id'> {
  expired: boolean;
}

/** One line of a cluster's event stream. The stream starts with the present state, and ends after `deleted`. */
export type ClusterChange =
  { type: 'cluster'; cluster: Cluster } | { type: 'claim'; claim: NodeClaim } | { type: 'deleted' };

/** Why each of a cluster's pods waits and each of its nodes stays, and what comes next. */
export interface Explanation {
  pods: {
    pod: string;
    cause: 'HasRoom' | 'NodeComing' | 'Renting' | 'Limited' | 'NoNodeHelps';
    reason: string;
    next: string;
    at?: string;
  }[];
  /** How many waiting pods are left out, to keep the answer short. */
  morePods?: number;
  /** Other pods that are not running and have not succeeded. `state` is Kubernetes' reason, such as `ErrImagePull`. */
  notRunning?: { pod: string; node?: string; state: string; reason: string }[];
  /** How many pods are left out of `notRunning`. */
  moreNotRunning?: number;
  /** Workloads that can't create their pods, and namespaces whose deletion is blocked. */
  blocked?: { object: string; reason: string; next?: string }[];
  /** How many objects are left out of `blocked`. */
  moreBlocked?: number;
  /** Why the control plane stays awake. `at` is the earliest time that it can sleep, or its next wake for a CronJob. */
  sleep?: {
    asleep: boolean;
    reasons: string[];
    at?: string;
    /** True if it is awake, and its `sleepAfter`, or else the operator's default, is `never`. */
    never?: boolean;
  };
  /**
   * `use` lists what keeps the cluster from hibernating now, and `at` is when it hibernates if nothing uses it.
   * `suggestion` is present if hibernation is off and would save money.
   */
  hibernation?: {
    state: 'off' | 'awake' | 'hibernating' | 'waking';
    use: string[];
    at?: string;
    suggestion?: string;
  };
  nodes: {
    node: string;
    shape: string;
    reason: string;
    next?: string;
    at?: string;
    hint?: string;
    /** When its replacement begins, unless it is released first. */
    replaceAt?: string;
    /** When it is released, if it stays idle. */
    releaseAt?: string;
  }[];
  /** Problems that prevent the cluster's owner from renting any node. */
  obstacles?: string[];
  limits: { nodes: number; maxNodes: number; pricePerHour: number; maxPricePerHour?: number };
}

/** The operator's limits for a cluster that does not set its own. */
export interface ClusterDefaults {
  maxNodes: number;
  hold: string;
  nodeLifetime: string;
  /** A duration, or `never`. */
  sleepAfter: string;
}

/** A bidder as one account sees it. */
export interface BidderReport {
  did: string;
  foundBy: ('configured' | 'vouch' | 'relay')[];
  /** Every cluster asks a `trusted` bidder for bids. Some clusters temporarily skip an `excluded` one. */
  state: 'trusted' | 'excluded' | 'unreachable' | 'untrusted' | 'denied';
  reason: string;
  /**
   * Whether the bidder says that it serves the account. `if-associated` needs the association with the operator. It is
   * absent if the bidder does not say, or can't be asked for bids.
   */
  serves?: 'yes' | 'if-associated' | 'no';
  /** The outcomes of the bidder's most recent nodes, across all clusters. */
  record: { stayed: number; failed: number; joinSeconds?: number };
}

/** A Kubernetes minor version that an installation knows. */
export interface VersionReport {
  version: string;
  /** Whether the installation has its programs. A new cluster gets the newest such version, unless it asks for another. */
  offered: boolean;
  /** The day on which the Kubernetes project ends its support, as YYYY-MM-DD. */
  endOfLife: string;
  ended: boolean;
}

/** An etcd that holds clusters. */
export interface EtcdReport {
  endpoint: string;
  /** Absent if the etcd did not answer. */
  version?: string;
  /** What the operator should mend, and how. */
  problem?: string;
}

/** All that a guest needs to be one node. The certificates are PEM, and are all for the key that it sent. */
export interface JoinReply {
  node: { name: string; address: string; podCidr: string; shape: Shape };
  /** The cluster's ranges, if its Cluster names them. */
  network?: ClusterNetwork;
  /** The guest listens at this address on its loopback interface, and forwards connections through the tunnel. */
  apiServer: { address: string; port: number; ca: string };
  kubelet: { clientCertificate: string; servingCertificate: string };
  tunnel: { host: string; port: number; ca: string; certificate: string };
  /** The STUN server from which the node learns its public address. */
  stun: { host: string; port: number };
}
