import { ifAbsent, keyOf, Secrets } from '@ebbtide/controller-kit';
import { FINALIZER, Hosting, removeFinalizer } from '@ebbtide/hosting';
import { homeNamespace, isDeleting, type KubeObject } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { Rentals } from '../infra/rentals';
import { Requesters } from './requesters';

/** Only its owner can release a guest, so an account's sign-in outlasts the deletion of its home until all is given back. */
@Injectable()
export class SignInKeeper implements OnLeading {
  constructor(
    private readonly hosting: Hosting,
    private readonly rentals: Rentals,
    private readonly requesters: Requesters,
  ) {}

  onLeading(): void {
    const { secrets } = this.requesters;
    const rented = [this.rentals.contracts, this.rentals.infras];
    const lookUps = rented.map((informer) => informer.index(({ spec }) => homeNamespace(spec.account)));
    const queue = this.hosting.queue('sign-ins', async (key) => {
      const secret = secrets.get(key);
      const { namespace = '', finalizers = [], resourceVersion } = secret?.metadata ?? {};
      if (!secret) return undefined;
      if (isDeleting(secret)) {
        if (lookUps.every((inHome) => inHome(namespace).length === 0))
          await removeFinalizer(this.hosting.api, Secrets, secret);
      } else if (!finalizers.includes(FINALIZER)) {
        const metadata = { resourceVersion, finalizers: [...finalizers, FINALIZER] };
        await this.hosting.api.patch(Secrets, secret.metadata ?? {}, { metadata }).catch(ifAbsent);
      }
      return undefined;
    });
    const add = ({ metadata }: KubeObject): void =>
      queue.add(keyOf(metadata), { namespace: metadata?.namespace ?? '' });
    secrets.onChange(add);
    for (const informer of rented) {
      informer.onChange(({ spec }, { deleted }) => {
        if (deleted) this.requesters.secretsIn(homeNamespace(spec.account)).forEach(add);
      });
    }
  }
}
