"""Geant4 itself. It allows one geometry to a process, and only `simulate`'s workers import this module."""

from array import array
from typing import Any

import geant4_pybind as g4
import numpy as np

from caloarena.data.geant4.detector import SCINTILLATOR, VACUUM, Deposits, Detector, Primary

PRODUCTION_CUT_MM = 2.0
TIME_LIMIT_NS = 100.0
BIRKS_MM_PER_MEV = 0.126


class Engine:
    def __init__(self, detector: Detector) -> None:
        plates = detector.plates
        self._plate_ends = detector.front + np.cumsum([plate.thickness for plate in plates])
        self._layer = np.array([-1 if plate.layer is None else plate.layer for plate in plates])
        self._sampling = np.array([plate.sampling for plate in plates])
        self._birks = np.array([BIRKS_MM_PER_MEV * (plate.material == SCINTILLATOR) for plate in plates])
        self._steps = array("d")

        self._manager = g4.G4RunManagerFactory.CreateRunManager(g4.G4RunManagerType.SerialOnly)
        physics = g4.FTFP_BERT()
        limits = g4.G4StepLimiterPhysics()
        limits.SetApplyToAll(True)
        physics.RegisterPhysics(limits)
        self._manager.SetUserInitialization(_Stack(detector, self._steps))
        self._manager.SetUserInitialization(physics)
        self._beam = _Beam()
        self._manager.SetUserAction(self._beam)
        self._manager.Initialize()
        # A cut given to the physics list beforehand is silently replaced by Geant4's default.
        g4.G4UImanager.GetUIpointer().ApplyCommand(f"/run/setCut {PRODUCTION_CUT_MM} mm")

    def shoot(self, primary: Primary, rng: np.random.Generator) -> Deposits:
        g4.G4Random.setTheSeeds([*rng.integers(1, 2**31, size=4).tolist(), 0])
        self._beam.aim(primary)
        del self._steps[:]
        self._manager.BeamOn(1)

        energy, ionizing_length, x, y, z, time = np.array(self._steps).reshape(-1, 6).T
        plate = np.searchsorted(self._plate_ends, z).clip(max=len(self._layer) - 1)
        density = np.divide(energy, ionizing_length, out=np.zeros_like(energy), where=ionizing_length > 0)
        visible = energy / (1 + self._birks[plate] * density) / self._sampling[plate]
        # A track that is ended at the time limit drops all its energy on the spot, which is no signal.
        kept = (time < TIME_LIMIT_NS - 1e-6) & (self._layer[plate] >= 0)
        return Deposits(x[kept], y[kept], self._layer[plate][kept], visible[kept], time[kept])


class _Beam(g4.G4VUserPrimaryGeneratorAction):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._gun = g4.G4ParticleGun(1)

    def aim(self, primary: Primary) -> None:
        self._gun.SetParticleDefinition(g4.G4ParticleTable.GetParticleTable().FindParticle(primary.pdg))
        self._gun.SetParticleEnergy(primary.kinetic)
        self._gun.SetParticleMomentumDirection(g4.G4ThreeVector(*primary.direction))

    def GeneratePrimaries(self, event: Any) -> None:
        self._gun.GeneratePrimaryVertex(event)


class _Recorder(g4.G4VSensitiveDetector):  # type: ignore[misc]
    """Runs for every step in an active plate, so it only takes notes; NumPy does the rest."""

    def __init__(self, steps: "array[float]") -> None:
        super().__init__("active")
        self._record = steps.extend

    def ProcessHits(self, step: Any, history: Any) -> bool:
        if energy := step.GetTotalEnergyDeposit():
            start, end = step.GetPreStepPoint(), step.GetPostStepPoint()
            middle = (start.GetPosition() + end.GetPosition()) * 0.5
            length = step.GetStepLength() if start.GetCharge() else 0.0
            self._record((energy, length, middle.x, middle.y, middle.z, end.GetGlobalTime()))
        return True


class _Stack(g4.G4VUserDetectorConstruction):  # type: ignore[misc]
    def __init__(self, detector: Detector, steps: "array[float]") -> None:
        super().__init__()
        self._detector, self._steps = detector, steps
        self._limits = g4.G4UserLimits("time")
        self._limits.SetUserMaxTime(TIME_LIMIT_NS)
        self._active: list[Any] = []

    def Construct(self) -> Any:
        inner, outer = self._detector.radii
        z = self._detector.front
        depth = z + sum(plate.thickness for plate in self._detector.plates)
        world = self._volume(g4.G4Box("world", outer + 1, outer + 1, depth + 1), VACUUM)
        for number, plate in enumerate(self._detector.plates):
            disc = g4.G4Tubs(f"plate{number}", inner, outer, plate.thickness / 2, 0, 2 * np.pi)
            volume = self._volume(disc, plate.material)
            centre = g4.G4ThreeVector(0, 0, z + plate.thickness / 2)
            g4.G4PVPlacement(None, centre, volume, disc.GetName(), world, False, number)
            z += plate.thickness
            if plate.layer is not None:
                self._active.append(volume)
        return g4.G4PVPlacement(None, g4.G4ThreeVector(), world, "world", None, False, 0)

    def ConstructSDandField(self) -> None:
        self._recorder = _Recorder(self._steps)
        g4.G4SDManager.GetSDMpointer().AddNewDetector(self._recorder)
        for volume in self._active:
            volume.SetSensitiveDetector(self._recorder)

    def _volume(self, solid: Any, material: str) -> Any:
        volume = g4.G4LogicalVolume(solid, g4.G4NistManager.Instance().FindOrBuildMaterial(material), solid.GetName())
        volume.SetUserLimits(self._limits)
        return volume
