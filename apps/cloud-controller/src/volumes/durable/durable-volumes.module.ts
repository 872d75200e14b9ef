import { Module } from '@nestjs/common';
import { AttachmentReconciler } from './attachment.reconciler';
import { ClusterVolumes } from './cluster-volumes';
import { ProvisioningReconciler } from './provisioning.reconciler';

@Module({ providers: [ClusterVolumes, ProvisioningReconciler, AttachmentReconciler] })
export class DurableVolumesModule {}
