import { readCertificate, type Certificate } from '@ebbtide/acme';
import { INGRESS_LIMITS, wildcardOf } from '@ebbtide/sdk';
import type { Secret } from 'kubernetes-types/core/v1';
import type { Ingress } from 'kubernetes-types/networking/v1';
import type { Problem } from './desired-route';

export interface DomainInputs {
  ingressDomain: string;
  tlsSecret(namespace: string, name: string): Secret | undefined;
  now: number;
}

export function hostsOf({ spec }: Ingress): string[] {
  return [...new Set((spec?.rules ?? []).flatMap(({ host }) => host || []))];
}

/**
 * Adds an Ingress's hosts to the cluster's, each with the certificate from its TLS Secret if that is usable. Of several
 * Ingresses with one host, the first that has a certificate provides it.
 */
export function addHosts(
  ingress: Ingress,
  hosts: Map<string, Certificate | undefined>,
  inputs: DomainInputs,
): Problem[] {
  return hostsOf(ingress).flatMap((host): Problem | [] => {
    const refused = (why: string): Problem => ({
      reason: 'HostNotAllowed',
      message: `The host ${host} is not routed. ${why}`,
    });
    if (`.${host}`.endsWith(`.${inputs.ingressDomain}`))
      return refused(`Names in ${inputs.ingressDomain} are generated, and can't be chosen.`);
    if (!hosts.has(host) && hosts.size >= INGRESS_LIMITS.hostsPerCluster)
      return refused(`A cluster can have at most ${INGRESS_LIMITS.hostsPerCluster} hosts of its own.`);
    const found = certificateOf(ingress, host, inputs);
    hosts.set(host, hosts.get(host) ?? (found && 'cert' in found ? found : undefined));
    return found && 'reason' in found ? found : [];
  });
}

function certificateOf(
  { metadata, spec }: Ingress,
  host: string,
  inputs: DomainInputs,
): Certificate | Problem | undefined {
  const entries = spec?.tls?.filter(({ secretName }) => secretName) ?? [];
  const { secretName: name } =
    entries.find(({ hosts }) => hosts?.includes(host)) ??
    entries.find(({ hosts }) => !hosts?.length || hosts.includes(wildcardOf(host))) ??
    {};
  if (!name) return undefined;
  const { data } = inputs.tlsSecret(metadata?.namespace ?? '', name) ?? {};
  const text = (key: string): string => Buffer.from(data?.[key] ?? '', 'base64').toString();
  const found = data
    ? readCertificate({ cert: text('tls.crt'), key: text('tls.key') }, host, inputs.now)
    : 'There is no Secret of the type kubernetes.io/tls with that name.';
  return typeof found === 'string'
    ? { reason: 'BadCertificate', message: `Secret ${name} is not used for ${host}. ${found}` }
    : found;
}
