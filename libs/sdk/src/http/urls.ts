/** One address at which a cluster's Ingress or load balancer can be reached. */
export interface UrlReport {
  kind: 'Ingress' | 'Service';
  namespace: string;
  name: string;
  /** An `https://` URL for an Ingress, and `host:port` for a load balancer. */
  url: string;
  /** For a load balancer: the port of the Service. */
  port?: number;
  /** Why the address does not work, or works only in part. */
  problems?: string[];
}
