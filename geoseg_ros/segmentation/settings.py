"""The method's settings. A model file stores the ones that it was fitted with."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from geoseg_ros.files import validated

Modality = Literal["texture", "depth", "combined"]
Neighborhood = Literal["geodesic", "euclidean", "superpixel", "mean-shift", "auto-context"]
Size = Annotated[int, Field(ge=1, le=250)]


class Settings(BaseModel):
    """The defaults are the paper's vehicle configuration. Neighborhood sizes count cells."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    pixels: int = Field(320 * 240, ge=0, le=2**22, description="images are scaled to this area; 0 keeps their size")
    cell: Literal[1, 4, 8] = 8
    features: Modality = "combined"
    distance: Modality = "combined"
    neighborhood: Neighborhood = Field("geodesic", description="the local kind; rays and smoothing are always geodesic")
    gamma: float = Field(5000, ge=0, le=1e6)
    grid_step: int = Field(1, ge=1, le=8)
    sizes: tuple[Size, ...] = Field((10, 50, 100), min_length=1, max_length=8)
    borrowing: Size = Field(1, description="a cell takes all but its smallest one from one of so many nearest cells")
    rays: Literal[0, 2, 4, 8] = 8
    ray_size: Size = Field(10, description="of the neighborhoods whose union is a ray")
    smoothing: Size = 10
    detail: float = Field(0, ge=0, le=100, description="the weight of the first stage's finer output in the result")

    def replaced(self, /, **changes: Any) -> "Settings":
        return validated(Settings, self.model_dump() | changes, "settings")
