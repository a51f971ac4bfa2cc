from selbuild.pytorch.training import gradients as gradients
