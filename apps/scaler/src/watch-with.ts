import type { Informer } from '@ebbtide/controller-kit';
import type { Tenant } from '@ebbtide/hosting';
import type { Kind, KubeObject } from '@ebbtide/sdk';

export type Watch = <T extends KubeObject>(kind: Kind<T>) => Informer<T>;

/** Like `tenant.watch`, but each informer that it returns also calls `onChange` after each change and each sync. */
export function watchWith(tenant: Tenant, onChange: () => void): Watch {
  const subscribed = new WeakSet<object>();
  return (kind) => {
    const informer = tenant.watch(kind);
    if (subscribed.has(informer)) return informer;
    subscribed.add(informer);
    informer.onChange(onChange);
    informer.onCurrent(onChange);
    return informer;
  };
}
