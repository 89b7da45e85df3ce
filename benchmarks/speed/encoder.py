import torch


def build():
    layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, activation=torch.nn.SiLU(), batch_first=True)
    return torch.nn.TransformerEncoder(layer, 8, enable_nested_tensor=False), (torch.randn(4, 128, 512),)
