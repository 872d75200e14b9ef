import type { ReactNode } from 'react';
import type { AccountReport } from '@ebbtide/sdk/browser';
import { bytes, number } from '../format';
import { Figures, withRemark } from '../parts/layout';

/** What the account uses of each quota, followed by `more`. */
export function AccountFigures({
  me: { used, quotas },
  more,
}: {
  me: AccountReport;
  more?: Record<string, ReactNode>;
}): ReactNode {
  const of = (amount: string, limit?: number | string): ReactNode =>
    withRemark(amount, limit !== undefined && `of ${limit}`);
  return (
    <Figures
      of={{
        Awake: of(number(used.awakeClusters), quotas.awakeClusters),
        Nodes: of(number(used.nodes), quotas.nodes),
        'Price an hour': of(number(used.pricePerHour), quotas.pricePerHour),
        Storage: of(bytes(used.storage), quotas.storage),
        Volumes: of(bytes(used.volumes ?? 0), quotas.volumes),
        ...more,
      }}
    />
  );
}
