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
