import { settingsOf } from '@ebbtide/service';

export class CloudSettings extends settingsOf('lbHost', 'lbPorts', 'lbSharedAddress', 'lbPerAccount') {}

export const COMPONENT = 'cloud-controller';
