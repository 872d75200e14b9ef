import { Module } from '@nestjs/common';
import { Rentals } from './rentals';

/** Caches the Infras and ComputeContracts. */
@Module({ providers: [Rentals], exports: [Rentals] })
export class RentalsModule {}
