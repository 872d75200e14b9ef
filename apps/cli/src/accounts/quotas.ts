import { parsePayload, QuotasChange } from '@ebbtide/sdk';

export function parseQuotas(values: object): QuotasChange {
  return parsePayload(QuotasChange, values);
}
