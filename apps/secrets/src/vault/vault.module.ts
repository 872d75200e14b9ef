import { Module } from '@nestjs/common';
import { ClientAuthority } from './client-authority';
import { Mounts } from './mounts';
import { Vault } from './vault';

@Module({ providers: [Vault, ClientAuthority, Mounts], exports: [Vault, ClientAuthority, Mounts] })
export class VaultModule {}
