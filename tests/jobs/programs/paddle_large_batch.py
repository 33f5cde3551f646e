"""A loader whose one batch, of 32 MiB, goes through shared memory."""

import numpy as np
import paddle


class Images(paddle.io.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return np.ones(1 << 20, "float32")


for images in paddle.io.DataLoader(Images(), batch_size=8, num_workers=1):
    print(images.shape)
