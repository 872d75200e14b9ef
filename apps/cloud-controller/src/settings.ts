import { settingsOf } from '@ebbtide/service';

export class CloudSettings extends settingsOf(
  'lbHost',
  'lbPorts',
  'lbSharedAddress',
  'lbPerAccount',
  'ingressDomain',
  'ingressPort',
  'dnsServers',
  'domainCheckMs',
  'acmeDirectory',
  'acmeCa',
  'acmeEmail',
) {}

export const COMPONENT = 'cloud-controller';

export function httpsUrlOf(host: string, { ingressPort }: Pick<CloudSettings, 'ingressPort'>): string {
  return `https://${host}${ingressPort === 443 ? '' : `:${ingressPort}`}`;
}
