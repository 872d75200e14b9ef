import type { ClusterRef, Domain, DomainStatus } from '@ebbtide/sdk';

export type Verdict = Pick<DomainStatus, 'phase' | 'message' | 'original'>;

/** Where a host's token is looked for. A wildcard host shares the record of the name below which it is. */
export function recordNameOf(host: string): string {
  return `_ebbtide.${host.replace(/^\*\./, '')}`;
}

/**
 * Decides which of the clusters that ask for one host gets it. The present holder keeps it while its account's token is
 * in the DNS. Otherwise it goes to the first that asked and has a token there. `records` is undefined if the DNS did not
 * answer, which takes the host from nobody and gives it to nobody.
 *
 * A restored copy never gets the host while its original exists. Otherwise it would take the original's traffic, with
 * old data, whenever the original's Ingress is deleted to be created again.
 */
export function verdictsOf(
  domains: readonly Domain[],
  tokenOf: (account: string) => string,
  records: readonly string[] | undefined,
  exists: (cluster: ClusterRef) => boolean,
): Map<Domain, Verdict> {
  const isVerified = ({ spec, status }: Domain): boolean =>
    records ? records.includes(tokenOf(spec.account)) : status.phase === 'Routed';
  const rank = ({ metadata, status }: Domain): string =>
    `${status.phase === 'Routed' ? 0 : 1} ${metadata.creationTimestamp} ${metadata.name}`;
  const originalOf = ({ spec, status: { original } }: Domain): ClusterRef | undefined =>
    spec.restored && original && exists(original) ? original : undefined;
  const [holder] = domains
    .filter((domain) => isVerified(domain) && !originalOf(domain))
    .sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
  const verdictOf = (domain: Domain): Verdict => {
    const { host, account, restored } = domain.spec;
    const original =
      originalOf(domain) ?? (restored && holder?.spec.account === account ? holder.spec.cluster : undefined);
    if (domain === holder) return { phase: 'Routed' };
    if (!records && domain.status.phase === 'Taken')
      return { phase: 'Taken', message: domain.status.message, original };
    const taken = (why: string): Verdict => ({
      phase: 'Taken',
      message: `The host ${host} is not routed to this cluster. ${why}`,
      original,
    });
    if (original && isVerified(domain))
      return taken(
        'This Ingress came from a backup, and the cluster that was backed up had the host first. To move the host here, delete that cluster. Or remove the host from its Ingresses, and delete this Ingress and create it again.',
      );
    if (!holder || !isVerified(domain))
      return {
        phase: 'Unverified',
        message: `${records ? '' : 'The DNS gave no answer at the last check. '}The host ${host} is not routed until its DNS has this record: ${recordNameOf(host)}. TXT "${tokenOf(account)}"`,
        original,
      };
    // Whoever has access to this cluster reads the message, and may not know of the account's other clusters.
    const other = holder.spec.account === account ? 'Another of your clusters' : "Another account's cluster";
    return taken(`${other} had it first, and keeps it while one of its Ingresses names it.`);
  };
  return new Map(domains.map((domain) => [domain, verdictOf(domain)]));
}
