"""A module per backbone, named by `Architecture.backbone`. Each has a `Model(Localizer)`."""
