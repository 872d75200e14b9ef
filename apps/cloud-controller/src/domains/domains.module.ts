import { Module } from '@nestjs/common';
import { CertificateReconciler } from './certificate.reconciler';
import { IngressKeys } from './ingress-keys';
import { OwnershipReconciler } from './ownership.reconciler';
import { StoredDomains } from './stored-domains';

/** Tenants' own host names: who has each, and their certificates. */
@Module({
  providers: [CertificateReconciler, IngressKeys, OwnershipReconciler, StoredDomains],
  exports: [IngressKeys, StoredDomains],
})
export class DomainsModule {}
