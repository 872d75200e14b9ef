// The issuer of a cluster's ServiceAccount tokens depends only on its id, and not on its name or the gateway's
// address.

export function issuerOf(clusterId: string): string {
  return `https://${clusterId}.clusters.ebbtide.invalid`;
}

export function clusterIdOfIssuer(issuer: unknown): string | undefined {
  return /^https:\/\/([0-9a-f]{20})\.clusters\.ebbtide\.invalid$/.exec(String(issuer))?.[1];
}
