import prisma from '@prisma/prisma-fmt-wasm/src/prisma_fmt_build.js';

console.log(prisma.format('model A {\nid Int @id\n   name    String\n}\n'));
