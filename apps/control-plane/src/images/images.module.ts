import { Module } from '@nestjs/common';
import { ArchiveModule } from '../archive/archive.module';
import { ImagesController } from './images.controller';

/** Keeps each cluster's own container images in the archive. */
@Module({ imports: [ArchiveModule], controllers: [ImagesController] })
export class ImagesModule {}
