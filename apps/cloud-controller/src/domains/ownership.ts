import type { Domain, DomainStatus } from '@ebbtide/sdk';

export type Verdict = Pick<DomainStatus, 'phase' | 'message'>;

/** Where a host's token is looked for. A wildcard host shares the record of the name below which it is. */
export function recordNameOf(host: string): string {
  return `_ebbtide.${host.replace(/^\*\./, '')}`;
}

/**
 * Decides which of the clusters that ask for one host gets it. The present holder keeps it while its account's token is
 * in the DNS. Otherwise it goes to the first that asked and has a token there. `records` is undefined if the DNS did not
 * answer, which takes the host from nobody and gives it to nobody.
 */
export function verdictsOf(
  domains: readonly Domain[],
  tokenOf: (account: string) => string,
  records: readonly string[] | undefined,
): Map<Domain, Verdict> {
  const isVerified = ({ spec, status }: Domain): boolean =>
    records ? records.includes(tokenOf(spec.account)) : status.phase === 'Routed';
  const rank = ({ metadata, status }: Domain): string =>
    `${status.phase === 'Routed' ? 0 : 1} ${metadata.creationTimestamp} ${metadata.name}`;
  const [holder] = domains.filter(isVerified).sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
  const verdictOf = (domain: Domain): Verdict => {
    const { host, account } = domain.spec;
    if (domain === holder) return { phase: 'Routed' };
    if (!records && domain.status.phase === 'Taken')
      return { phase: 'Taken', message: domain.status.message };
    if (!holder || !isVerified(domain))
      return {
        phase: 'Unverified',
        message: `${records ? '' : 'The DNS gave no answer at the last check. '}The host ${host} is not routed until its DNS has this record: ${recordNameOf(host)}. TXT "${tokenOf(account)}"`,
      };
    const other =
      holder.spec.account === account
        ? `Your cluster ${holder.spec.cluster.name}`
        : "Another account's cluster";
    return {
      phase: 'Taken',
      message: `The host ${host} is not routed to this cluster. ${other} had it first, and keeps it while one of its Ingresses names it.`,
    };
  };
  return new Map(domains.map((domain) => [domain, verdictOf(domain)]));
}
