import type { Clock } from '@ebbtide/clock';
import type { Logger } from 'pino';
import type { Config } from '../config';
import type { Ceilings } from './ceilings';
import type { Cloud } from './cloud';
import type { Ledger } from './ledger';

export interface CloudParts {
  cloud: Cloud;
  limits: Ceilings & { bootTimeoutMs: number };
  capacity: Config['capacity'];
  hasContract(id: string): boolean;
  ledger: Ledger;
  log: Pick<Logger, 'info' | 'warn'>;
  clock: Clock;
}
