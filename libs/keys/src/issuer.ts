// The issuer of a cluster's own tokens comes from its id, so it holds under any name and at any address.

export function issuerOf(clusterId: string): string {
  return `https://${clusterId}.clusters.ebbtide.invalid`;
}

export function clusterIdOfIssuer(issuer: unknown): string | undefined {
  return /^https:\/\/([0-9a-f]{20})\.clusters\.ebbtide\.invalid$/.exec(String(issuer))?.[1];
}
