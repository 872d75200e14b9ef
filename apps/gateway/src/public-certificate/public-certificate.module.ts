import { Module } from '@nestjs/common';
import { CertificateReconciler } from './certificate.reconciler';
import { PublicCertificate } from './public-certificate';

@Module({ providers: [CertificateReconciler, PublicCertificate], exports: [PublicCertificate] })
export class PublicCertificateModule {}
