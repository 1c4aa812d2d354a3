"""The photographs and style images that training reads, and the batches made of them."""
