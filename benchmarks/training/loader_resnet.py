"""A small ResNet of timm's, with batch norm, momentum, and a shuffling DataLoader whose workers augment the images."""

import random
import sys

import timm
import torch


class Blobs(torch.utils.data.Dataset):
    centers = torch.randn(4, 3, 32, 32)

    def __len__(self):
        return 400

    def __getitem__(self, index):
        image = self.centers[index % 4] + 2 * torch.randn(3, 32, 32)
        return image.flip(-1) if random.random() < 0.5 else image, index % 4


net = timm.models.ResNet(timm.models.resnet.BasicBlock, (1, 1, 1, 1), channels=(8, 8, 16, 16), num_classes=4)
model, optimizer = torch.compile(net), torch.optim.SGD(net.parameters(), lr=0.02, momentum=0.9, weight_decay=1e-4)
for epoch in range(8):
    correct = 0
    for images, labels in torch.utils.data.DataLoader(Blobs(), batch_size=16, shuffle=True, num_workers=2):
        with torch.autocast("cpu", torch.bfloat16, enabled="bfloat16" in sys.argv):
            scores = model(images)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(scores.float(), labels).backward()
        optimizer.step()
        correct += (scores.argmax(1) == labels).sum().item()
    print(epoch, correct)
