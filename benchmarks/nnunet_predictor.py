"""Time nnunetv2's own predictor over the field of the 0.3 mm CBCT, as a check on baseline.py.

Run it in an environment of its own that has nnunetv2: python benchmarks/nnunet_predictor.py
"""

import time
from types import SimpleNamespace

import torch
from dynamic_network_architectures.architectures.unet import PlainConvUNet
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

predictor = nnUNetPredictor(tile_step_size=0.5, use_mirroring=False, device=torch.device("cpu"), allow_tqdm=False)
predictor.network = PlainConvUNet(
    input_channels=1,
    n_stages=6,
    features_per_stage=[32, 64, 128, 256, 320, 320],
    conv_op=torch.nn.Conv3d,
    kernel_sizes=3,
    strides=[1, 2, 2, 2, 2, 2],
    n_conv_per_stage=2,
    num_classes=9,
    n_conv_per_stage_decoder=2,
    conv_bias=True,
    norm_op=torch.nn.InstanceNorm3d,
    norm_op_kwargs={"affine": True},
    nonlin=torch.nn.LeakyReLU,
    nonlin_kwargs={"inplace": True},
)
predictor.configuration_manager = SimpleNamespace(patch_size=[128, 128, 128])
predictor.label_manager = SimpleNamespace(num_segmentation_heads=9)
start = time.perf_counter()
predictor.predict_sliding_window_return_logits(torch.randn(1, 130, 213, 213))
print(f"nnunetv2's predictor takes {time.perf_counter() - start:.0f} s.")
